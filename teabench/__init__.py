"""teabench's public API, for plugins and scripts.

`__init__.pyi` lists the names. Each is imported on first use, so `import teabench` is instant and does not
import torch.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
