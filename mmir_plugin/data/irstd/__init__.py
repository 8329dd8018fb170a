"""An infrared data set's samples, from any published layout or a user's own folders."""

from mmir_plugin.data.irstd.checks import check_samples
from mmir_plugin.data.irstd.samples import Sample, find_samples, find_split

__all__ = ["Sample", "check_samples", "find_samples", "find_split"]
