"""What happens after a visit: telling the patient, referrals and the work list."""
