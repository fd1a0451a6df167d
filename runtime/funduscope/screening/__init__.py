"""From photographs to a decision: the networks, the cross-checks and the referral rules."""
