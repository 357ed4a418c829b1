"""Sample sizes for a study: of a test set, and for developing and validating a clinical prediction model."""

from enoughdata._sample_size import SampleSize
from enoughdata.size._clinical import for_development, for_validation
from enoughdata.size._test_set import for_comparison, for_interval

__all__ = ["SampleSize", "for_comparison", "for_development", "for_interval", "for_validation"]
