"""A split of a catalog as a data set, or the errors that prevent it."""

import logging
from collections.abc import Mapping

from vehicle_det.core.errors import DataError
from vehicle_det.data.catalog import Catalog
from vehicle_det.data.dataset import Dataset
from vehicle_det.data.samples import read_samples
from vehicle_det.data.splits import WHOLE, select

log = logging.getLogger(__name__)


def load_split(catalog: Catalog, split: str | None, rename: Mapping[str, str] | None = None) -> Dataset:
    """Logs one line that counts all that was clipped or left out."""
    catalog.findings.raise_errors()
    dataset = read_samples(catalog, select(catalog, split), rename or {})
    catalog.findings.raise_errors()
    what = f"{catalog.tree.root} ({catalog.format}, {split or WHOLE})"
    if not dataset.samples:
        raise DataError(f"{what} has no labelled pictures; {catalog.findings.summary()}")
    boxes = sum(len(sample.labels.xyxy) for sample in dataset.samples)
    log.info("%s: %d pictures, %d boxes; %s", what, len(dataset.samples), boxes, catalog.findings.summary())
    return dataset
