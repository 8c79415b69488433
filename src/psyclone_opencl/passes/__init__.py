"""Private: plan-to-plan optimisations."""
