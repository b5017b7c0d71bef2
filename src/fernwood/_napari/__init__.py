"""The napari plugin: paint strokes, see the labels follow, save the forest, run it on a folder."""
