"""Parts of burstfuse that are installed only on request."""

from importlib.util import find_spec

from burstfuse.core.errors import BurstError

EXTRAS = {
    "research": ("torch", "PyTorch"),
    "studio": ("fastapi", "FastAPI"),
    "cluster": ("distributed", "Dask"),
    "lens": ("lensfunpy", "Lensfun"),
    "exr": ("OpenEXR", "OpenEXR"),
    "baselines": ("demosaicnet", "Demosaicnet"),
}


def require(extra: str, what: str) -> None:
    module, name = EXTRAS[extra]
    if find_spec(module) is None:
        raise BurstError(f'{what} needs {name}. In burstfuse\'s folder, run: pip install ".[{extra}]"')
