"""The "Your data" page: uploads, column roles, and predictions from a saved model."""
