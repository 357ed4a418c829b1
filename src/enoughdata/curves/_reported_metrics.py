"""Metrics that users' own scripts report. Their direction and range are known here, but not their formula."""

import math
import re

from enoughdata.curves._metrics import Metric

_SHARE = {
    "mAP": r"((bbox|segm|mask|box)_)?(map|ap(?=[_@]?\d))[\d_@.:()\[\]]*|mean_average_precision",
    "IoU": r"(m|mean)?_?iou",
    "Dice": r"(m|mean)?_?dice(_score|_coefficient)?|dsc",
    "exact_match": r"em|exact_?match",
}
_ERROR_RATE = {"WER": r"wer|word_error_rate", "CER": r"cer|char(acter)?_error_rate"}

# By the pattern of their names, in lower case. An error rate passes 1 where a model inserts words.
_REPORTED = {
    **{fits: Metric(name, greater_is_better=True, range=(0, 1)) for name, fits in _SHARE.items()},
    **{
        fits: Metric(name, greater_is_better=False, range=(0, math.inf)) for name, fits in _ERROR_RATE.items()
    },
    r"(sacre)?_?bleu_?\d?": Metric("BLEU", greater_is_better=True, range=(0, 100)),
    r"perplexity|ppl": Metric("perplexity", greater_is_better=False, range=(1, math.inf)),
    r"((eval|val|valid|validation|test)_)?loss|cross_entropy|nll": Metric(
        "loss", greater_is_better=False, range=(0, math.inf)
    ),
}


def reported_metric(name: str) -> Metric | None:
    """The metric of a name in lower case, if it is one of these."""
    return next((metric for fits, metric in _REPORTED.items() if re.fullmatch(fits, name)), None)


def is_rate(metric: Metric) -> bool:
    """Whether it is often given in percent, although it may pass 1."""
    return metric.name in _ERROR_RATE
