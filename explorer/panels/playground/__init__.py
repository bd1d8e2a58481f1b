"""The Playground page, which uses only model-independent analyses and plots."""
