"""What is to go to the PACS and the FHIR server, and what they have."""
