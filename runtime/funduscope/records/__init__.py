"""What is stored of a visit and its patient, as models. Changing one needs a migration."""
