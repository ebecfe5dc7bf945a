"""Loading OpenCV, which is slow to import, and which another build of it can overwrite."""

from importlib import import_module

from teabench.errors import TeabenchError, describe


def require_opencv() -> None:
    """Call this before importing a module that uses OpenCV."""
    try:
        import_module("cv2")
    except ImportError as error:
        raise TeabenchError(
            f"OpenCV, which finds copies among the photos, does not load. {describe(error).rstrip('.')}. "
            "Run `pip install --force-reinstall --no-deps opencv-python-headless`."
        ) from error
