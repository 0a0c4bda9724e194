"""The steps that launch projectiles, set off explosions and take entities away."""

import numpy as np

from pipelines.combat.interactions.chain import Chain
from pipelines.combat.interactions.keys import CONFIG, PROJECTILE, Keys
from pipelines.combat.interactions.projectiles import Explosion
from pipelines.combat.interactions.steps.base import Step
from pipelines.combat.interactions.steps.state import OnEntity


class LaunchByConfig(Step):
    key, namespace = "Config", CONFIG

    def read(self, keys: Keys) -> None:
        self._given = keys.id_or_keys(self.key)

    def act(self, chain: Chain) -> bool:
        chain.simulation.launch(chain, self.namespace, self._given)
        return True


class LaunchProjectile(LaunchByConfig):
    key, namespace = "ProjectileId", PROJECTILE


class Explode(Step):
    def read(self, keys: Keys) -> None:
        self._explosion = Explosion.read(keys.within("Config"))

    def act(self, chain: Chain) -> bool:
        centre = np.array(chain.context.point or chain.user.position)
        details = {"centre": tuple(centre.tolist()), **self._explosion._asdict()}
        chain.emit("action", self.type, chain.context.target, **details)
        chain.simulation.explode(self._explosion, centre, chain.owner)
        return True


class RemoveEntity(OnEntity):
    def act(self, chain: Chain) -> bool:
        if (entity := self._entity(chain)) and entity.kind != "Player":
            chain.emit("action", self.type, entity)
            chain.simulation.remove(entity)
        return True
