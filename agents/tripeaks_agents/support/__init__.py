"""What every other folder needs: users' names for agents, and stopping on signals."""
