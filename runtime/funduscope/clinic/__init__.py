"""What staff do. `service.Clinic` is the way in for every front end."""
