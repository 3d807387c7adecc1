"""The released place of GpuWatch."""

from ..core.gpu import GpuWatch

__all__ = ["GpuWatch"]
