"""The plugin's panel, which passes napari's layers to a `Painter` and shows its results."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import napari
import numpy as np
from magicgui.widgets import CheckBox, ComboBox, Container, PushButton, TextEdit, show_file_dialog
from napari.layers import Image, Labels
from napari.qt.threading import create_worker

from .painting import Canvas, Painter, Result

_RUN = "Run on a folder..."


class PaintAndCount(Container):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        self._viewer, self._painter, self._is_busy = napari_viewer, Painter(), False
        self._batch: Any = None  # the worker of a run on a folder
        self._strokes: dict[Image, Labels] = {}
        self._results: dict[str, Labels] = {}
        self._image = ComboBox(label="Image", choices=self._images)
        self._paint = PushButton(text="Paint", tooltip="Add a layer of strokes for this image.")
        self._channels = CheckBox(text="Layers of its size are channels")
        self._count = CheckBox(text="Count objects")
        self._save = PushButton(text="Save model...", enabled=False)
        self._run = PushButton(text=_RUN, enabled=False)
        self._status = TextEdit(value="Open an image, and press Paint.")
        self._status.read_only = True
        controls = [self._paint, self._channels, self._count, self._save, self._run, self._status]
        super().__init__(widgets=[self._image, *controls], labels=False)
        self._paint.changed.connect(self._start_painting)
        self._save.changed.connect(self._save_model)
        self._run.changed.connect(self._run_on_folder)
        for control in (self._image, self._channels, self._count):
            control.changed.connect(self._request)

    def _images(self, _: Any = None) -> list[tuple[str, Image]]:
        return [(one.name, one) for one in self._viewer.layers if isinstance(one, Image)]

    def _start_painting(self) -> None:
        if (image := self._image.value) is None:
            return
        layers, name = self._viewer.layers, f"{image.name} strokes"
        if self._strokes.get(image) not in layers:
            # Strokes that were saved, and opened again, go on.
            is_open = name in layers and isinstance(layers[name], Labels)
            blank = np.zeros(_values(image).shape[: image.ndim], np.uint8)
            strokes = layers[name] if is_open else self._add_labels(blank, name, image)
            strokes.opacity, strokes.brush_size = 1, 5
            # Undo and redo have no event of their own, but they redraw the layer.
            for event in (strokes.events.paint, strokes.events.set_data):
                event.connect(self._request)
            self._strokes[image] = strokes
        layers.selection.active = self._strokes[image]
        self._strokes[image].mode = "paint"
        self._request()

    def _request(self, *_: Any) -> None:
        layers, shown = self._viewer.layers, self._image.value
        self._strokes = {
            image: own for image, own in self._strokes.items() if image in layers and own in layers
        }
        if shown is None or not self._strokes:
            return
        images = dict.fromkeys([shown, *self._strokes])
        self._painter.request(list(map(self._canvas, images)), self._count.value)
        self._start_next()

    def _canvas(self, image: Image) -> Canvas:
        values = _values(image)
        channels = [values]
        if self._channels.value and not image.rgb:
            channels = [
                own for _, one in self._images() if (own := _values(one)).shape == values.shape
            ]
        blank = np.broadcast_to(np.uint8(0), values.shape[: image.ndim])
        strokes = self._strokes[image].data if image in self._strokes else blank
        return Canvas(channels, strokes, tuple(np.abs(image.scale).tolist()))

    def _start_next(self) -> None:
        if self._is_busy or not self._painter.has_request:
            return
        self._is_busy, image = True, self._image.value
        self._status.value = "Learning..."
        slots = {"returned": lambda result: self._show(result, image), "finished": self._finish}
        create_worker(self._painter.update, _connect=slots)

    def _finish(self) -> None:
        self._is_busy = False
        self._save.enabled = self._painter.forest is not None
        self._run.enabled = self._save.enabled or self._batch is not None
        self._start_next()

    def _show(self, result: Result, image: Image) -> None:
        self._status.value = result.message
        if result.labels is None or image not in self._viewer.layers:
            return
        self._result_layer("Segmentation", result.labels, image).visible = result.objects is None
        if result.objects is not None:
            layer = self._result_layer("Objects", result.objects.labels, image)
            layer.features = {"index": result.objects.table["label"]} | result.objects.table
        if "Objects" in self._results:
            self._results["Objects"].visible = result.objects is not None

    def _result_layer(self, name: str, values: np.ndarray, image: Image) -> Labels:
        layers, layer = self._viewer.layers, self._results.get(name)
        if layer is not None and layer in layers and layer.ndim == values.ndim:
            layer.data, layer.scale, layer.translate = values, image.scale, image.translate
            return layer
        active = layers.selection.active
        layer = self._results[name] = self._add_labels(values, name, image)
        layer.opacity, layer.editable = 0.35, False
        layers.move(len(layers) - 1, max(layers.index(one) for _, one in self._images()) + 1)
        layers.selection.active = active  # the brush stays on the strokes
        return layer

    def _add_labels(self, values: np.ndarray, name: str, image: Image) -> Labels:
        place = {key: getattr(image, key) for key in ("scale", "translate", "units")}
        return self._viewer.add_labels(values, name=name, **place)

    def _save_model(self) -> None:
        if path := show_file_dialog("w", "Save the model", filter="*.fw"):
            try:
                self._status.value = self._painter.save(Path(path))
            except (OSError, ValueError) as error:
                self._status.value = str(error)

    def _run_on_folder(self) -> None:
        if self._batch is not None:
            return self._batch.quit()
        folder = show_file_dialog("d", "The folder of images")
        if not (output := folder and show_file_dialog("d", "A folder for the results")):
            return

        def messages() -> Iterator[str]:
            try:
                yield from self._painter.run_on(Path(str(folder)), Path(output))
            except (OSError, ValueError) as error:
                yield str(error)

        def finish() -> None:
            self._batch, self._run.text = None, _RUN

        slots = {
            "yielded": self._tell,
            "aborted": lambda: self._tell("Stopped."),
            "finished": finish,
        }
        self._batch, self._run.text = create_worker(messages, _connect=slots), "Stop"

    def _tell(self, message: str) -> None:
        self._status.value = message


def _values(image: Image) -> Any:
    return image.data[0] if image.multiscale else image.data
