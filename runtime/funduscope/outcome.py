"""What screening concludes."""

from enum import StrEnum


class Outcome(StrEnum):
    REFER_URGENT = "refer_urgent"
    REFER = "refer"
    INCONCLUSIVE = "inconclusive"
    NO_REFERRAL = "no_referral"

    @property
    def label(self) -> str:
        return _LABELS[self]


_LABELS = {
    Outcome.REFER_URGENT: "Refer urgently",
    Outcome.REFER: "Refer",
    Outcome.INCONCLUSIVE: "Inconclusive",
    Outcome.NO_REFERRAL: "No referral",
}
