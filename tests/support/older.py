"""Visits as earlier formats stored them."""

from funduscope.records.visit import Visit


def without_landmarks(visit):
    stored = visit.model_dump(mode="json")
    for eye in stored["screening"]["eyes"].values():
        for photo in eye["photos"]:
            del photo["landmarks"]
    return Visit.model_validate(stored)
