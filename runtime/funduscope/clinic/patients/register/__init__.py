"""The register: everyone who should be screened, whether or not they have ever come."""
