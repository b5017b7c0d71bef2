"""Writing an ONNX graph as one would write NumPy: an operator a call."""

from typing import Any

import numpy as np

from .._io.extras import needing

_IR_VERSION, _OPSETS = 10, {"": 21, "ai.onnx.ml": 5}  # the first with TreeEnsemble


class Graph:
    """Values are known by name. The one input is the float64 matrix "X"."""

    def __init__(self, n_columns: int | str) -> None:
        """A name in place of a number lets the input have any width."""
        with needing("export"):
            import onnx
        self._onnx = onnx
        self._input = self._typed("X", np.float64, n_columns)
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._outputs: list[Any] = []

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> str:
        """The name of the result. An operand that is not a name becomes a constant."""
        return self.apply_for(1, operator, *operands, **attributes)[0]

    def apply_for(
        self, n_results: int, operator: str, *operands: Any, **attributes: Any
    ) -> list[str]:
        inputs = [one if isinstance(one, str) else self._constant(one) for one in operands]
        results = [f"{operator}_{len(self._nodes)}_{index}" for index in range(n_results)]
        for name, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[name] = self._onnx.numpy_helper.from_array(value)
        self._nodes.append(self._onnx.helper.make_node(operator, inputs, results, **attributes))
        return results

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=self._type(dtype))

    def output(self, name: str, value: str, dtype: Any, *row_shape: int) -> None:
        self._nodes.append(self._onnx.helper.make_node("Identity", [value], [name]))
        self._outputs.append(self._typed(name, dtype, *row_shape))

    def model(self, name: str, metadata: dict[str, str]) -> Any:
        helper = self._onnx.helper
        model = helper.make_model(
            helper.make_graph(self._nodes, name, [self._input], self._outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="fernwood",
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _typed(self, name: str, dtype: Any, *row_shape: int | str) -> Any:
        shape = ["rows", *row_shape]
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), shape)

    def _type(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
