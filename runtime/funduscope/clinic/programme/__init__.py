"""A programme of clinics and their grading centre: who belongs, what they send, and its report."""
