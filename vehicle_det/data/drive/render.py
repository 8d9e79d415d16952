"""One frame of a scene, with the truth about what it shows."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vehicle_det.data.drive import textures
from vehicle_det.data.drive.cars import car_mesh
from vehicle_det.data.drive.figures import person_mesh, rider_mesh
from vehicle_det.data.drive.ground import draw_ground
from vehicle_det.data.drive.mesh import Mesh
from vehicle_det.data.drive.raster import Footprint, paint
from vehicle_det.data.drive.roadside import cast_on_ground, draw_roadside, plots_in_sight
from vehicle_det.data.drive.scene import LABELS, NEAR_M, Actor, Floats, Pixels, Scene, SceneLook

ACTOR_REACH_M = 3.0  # no part of an actor is further than this from its centre
SHADOW_SIGHT_M = 70.0


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """A row for each actor of which something can be seen, in the scene's order."""

    xyxy: NDArray[np.float32]  # (N, 4), tight around the part inside the frame, whether hidden or not
    class_ids: NDArray[np.int32]  # (N,), indices into LABELS
    actor_ids: NDArray[np.int32]  # (N,), indices into Scene.actors
    range_m: NDArray[np.float32]  # (N,), forward distance to the nearest point; 0 when alongside
    lateral_m: NDArray[np.float32]  # (N,), of the centre, positive to the right
    visible: NDArray[np.float32]  # (N,), the share neither hidden by other actors nor cut by the frame

    def __len__(self) -> int:
        return len(self.class_ids)


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """An actor at one instant, with z counted from the camera."""

    actor_id: int
    actor: Actor
    mesh: Mesh
    extent_m: tuple[float, float, float, float]  # left, near, right, far


def render(scene: Scene, time_s: float) -> tuple[Pixels, Truth]:
    """A new (height, width, 3) BGR picture and its truth; both depend on nothing but the arguments."""
    camera, look, ego_z_m = scene.camera, scene.look, scene.ego_speed_mps * time_s
    bodies = _back_to_front(_bodies(scene, time_s))
    plots = plots_in_sight(look, ego_z_m)
    shadows = [shadow for body in bodies for shadow in _shadows(body, look)]
    crowns = [
        blob - (0, 0, ego_z_m) for plot in plots for blob in plot.shadows if blob[0, 2] < ego_z_m + SHADOW_SIGHT_M
    ]
    bgr = draw_ground(camera, look, ego_z_m, shadows + [(blob, 0.45 * look.sunshine) for blob in crowns])
    draw_roadside(bgr, plots, camera, look, ego_z_m)
    painted = [(body, paint(bgr, body.mesh, camera, look, by_depth=body.actor.label != "car")) for body in bodies]
    truth = _truth(scene, time_s, [(body, footprint) for body, footprint in painted if footprint])
    return _through_sensor(bgr, look, time_s), truth


def _bodies(scene: Scene, time_s: float) -> list[Body]:
    bodies = []
    half_view = scene.camera.width / 2 / scene.camera.focal_px
    for actor_id, actor in enumerate(scene.actors):
        x_m, z_m = actor.position_at(time_s)
        z_m -= scene.ego_speed_mps * time_s
        reach_m = ACTOR_REACH_M * actor.look.scale
        if abs(x_m) - reach_m > (z_m + reach_m) * half_view:
            continue
        mesh = _mesh(actor, time_s).placed(x_m, z_m, actor.heading_rad, actor.look.scale)
        xs, zs = mesh.quads[..., 0], mesh.quads[..., 2]
        if zs.max() > NEAR_M:
            ground = float(xs.min()), float(zs.min()), float(xs.max()), float(zs.max())
            bodies.append(Body(actor_id, actor, mesh, ground))
    return bodies


def _mesh(actor: Actor, time_s: float) -> Mesh:
    if actor.label == "car":
        return car_mesh(actor.look, actor.is_braking(time_s))
    if actor.label == "rider":
        return rider_mesh(actor.look, actor.travelled_m(time_s))
    return person_mesh(actor.look, actor.travelled_m(time_s), walking=any(actor.velocity_mps))


def _back_to_front(bodies: list[Body]) -> list[Body]:
    """Distance alone would put a cyclist behind the parked car that he is passing."""
    waiting, ordered = sorted(bodies, key=lambda body: -body.extent_m[1]), []
    while waiting:
        free = (a for a in waiting if not any(b is not a and _may_hide(a, b) for b in waiting))
        ordered.append(next(free, waiting[0]))
        waiting.remove(ordered[-1])
    return ordered


def _may_hide(a: Body, b: Body) -> bool:
    """Whether `a` reaches into the rectangle of ground spanned by the camera and `b`."""
    (left, near, right, _), (b_left, _, b_right, b_far) = a.extent_m, b.extent_m
    return near < b_far and left < max(b_right, 0) and right > min(b_left, 0)


def _shadows(body: Body, look: SceneLook) -> list[tuple[Floats, float]]:
    points = body.mesh.quads[::2, 0]
    shadows = [(cast_on_ground(points, look), 0.08 + 0.5 * look.sunshine)]
    if body.actor.label == "car":
        shadows.append((points * (1, 0, 1), 0.8))
    return shadows


def _through_sensor(bgr: Pixels, look: SceneLook, time_s: float) -> Pixels:
    height, width = bgr.shape[:2]
    # 1031 is coprime to 4096, so only frames a multiple of 4.096 s apart share their noise.
    y, x = divmod((look.seed + round(time_s * 1000) * 1031) % 4096, 64)
    noise = textures.sensor_noise(width, height)[y : y + height, x : x + width]
    cv2.addWeighted(cv2.GaussianBlur(bgr, (3, 3), 0.6), look.exposure, noise, 1, -2, dst=bgr)
    return bgr


def _truth(scene: Scene, time_s: float, back_to_front: list[tuple[Body, Footprint]]) -> Truth:
    covered = np.zeros((scene.camera.height, scene.camera.width), np.uint8)
    rows = []
    for body, footprint in reversed(back_to_front):
        unhidden = np.count_nonzero(footprint.mask > covered[footprint.window]) / np.count_nonzero(footprint.mask)
        covered[footprint.window] |= footprint.mask
        if unhidden:
            where = (max(body.extent_m[1], 0), body.actor.position_at(time_s)[0])
            class_id = LABELS.index(body.actor.label)
            rows.append((body.actor_id, class_id, *where, unhidden * footprint.in_frame, *footprint.xyxy))
    table = np.array(sorted(rows), np.float32).reshape(-1, 9)
    return Truth(
        xyxy=table[:, 5:].copy(),
        class_ids=table[:, 1].astype(np.int32),
        actor_ids=table[:, 0].astype(np.int32),
        range_m=table[:, 2].copy(),
        lateral_m=table[:, 3].copy(),
        visible=table[:, 4].copy(),
    )
