"""The classical models of the domain ai.onnx.ml, as scikit-learn, XGBoost and LightGBM are exported."""

from converter_from_onnx.operators.ml import features, linear, trees  # noqa: F401
