"""The steps of action.yml. They use only the standard library, which every runner has."""
