"""Who may do what: logins, roles and tokens."""
