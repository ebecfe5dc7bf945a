"""Using a trained model: prediction on new photos and ONNX export."""
