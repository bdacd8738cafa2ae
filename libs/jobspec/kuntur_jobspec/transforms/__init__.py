"""Rules that edit a job's ad: the schedd's JOB_TRANSFORM_* and the job router's routes."""

from kuntur_jobspec.transforms.brackets import transform_from_ad
from kuntur_jobspec.transforms.reading import configured_transform, read_transform
from kuntur_jobspec.transforms.transform import Outcome, Transform

__all__ = ["Outcome", "Transform", "configured_transform", "read_transform", "transform_from_ad"]
