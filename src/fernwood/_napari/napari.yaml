name: fernwood
display_name: Fernwood
categories: [Segmentation]
contributions:
  commands:
    - id: fernwood.paint
      title: Paint and count
      python_name: fernwood._napari.widget:PaintAndCount
  widgets:
    - command: fernwood.paint
      display_name: Paint and count
