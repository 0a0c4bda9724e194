"""Environments for reinforcement learning, with gymnax's interface."""

from pipelines.envs.survival import Action, Survival, SurvivalParams, SurvivalState

__all__ = ["Action", "Survival", "SurvivalParams", "SurvivalState"]
