"""A visit in the forms that leave the clinic: PDF, FHIR, CSV and a training set."""
