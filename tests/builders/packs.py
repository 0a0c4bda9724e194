"""Small packs of interactions."""

import json

FOLDERS = {
    "steps": "Item/Interactions",
    "roots": "Item/RootInteractions",
    "items": "Item/Items",
    "stats": "Entity/Stats",
    "effects": "Entity/Effects",
    "configs": "ProjectileConfigs",
    "projectiles": "Projectiles",
}


def write_pack(folder, **namespaces):
    """Takes the keys of `FOLDERS`, each as trees or as bytes by their ids."""
    for namespace, assets in namespaces.items():
        for name, tree in assets.items():
            path = folder / "Server" / FOLDERS[namespace] / f"{name}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(tree if isinstance(tree, bytes) else json.dumps(tree).encode())
    return folder


def root(*steps, **keys):
    return {"Interactions": list(steps), **keys}


def step(kind="Simple", **keys):
    return {"Type": kind, **keys}


def mark(name):
    """A step that does nothing but show in the events."""
    return step("Projectile", Config=name)


def damage(amount, **keys):
    return step("DamageEntity", DamageCalculator={"BaseDamage": {"Physical": amount}}, **keys)


def around(on_hit, **keys):
    """A step that picks everybody within five blocks."""
    selector = {"Id": "AOECircle", "Range": 5}
    return step("Selector", Selector=selector, HitEntity=root(on_hit), **keys)
