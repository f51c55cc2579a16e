/** Which part of the flow is in sight. */

import { type Rect, useReactFlow, useReactFlowStoreApi, useViewportStore, type Viewport } from "@xyflow/react";
import { useEffect, useMemo, useRef } from "react";
import { useShallow } from "zustand/react/shallow";
import { isConversing, useEditor } from "../store";
import { boundsOf, rectOf } from "./geometry";
import { currentScene, sceneOf } from "./scene";
import { useCanvas, useDrawing } from "./state";

/** A flow that would be smaller than this to fit is shown from its start instead. */
const READABLE_ZOOM = 0.9;
/** Above and below, it leaves room for the controls. */
const MARGIN = { x: 28, y: 64 };

export type View = {
  area: () => Rect;
  /** Show all of the flow, however small. */
  fit: () => void;
  /** Show as much of it as can be read. */
  start: () => void;
  /** Pan just enough to show these nodes, or the first part of them. */
  reveal: (ids: Iterable<string>) => void;
};

const rectsOf = (ids: Iterable<string>) =>
  [...ids].flatMap((id) => currentScene().nodes.get(id) ?? []).map((node) => rectOf(node));

/** How far to move a span so that it is within the room, or else so that its start is. */
const shiftInto = (room: number, margin: number, start: number, length: number) =>
  Math.max(margin - start, Math.min(0, room - margin - start - length));

function opening(width: number, height: number): Viewport {
  const nodes = [...currentScene().nodes.values()];
  if (!nodes.length) return { x: 0, y: 0, zoom: 1 };
  const whole = boundsOf(nodes.map((node) => rectOf(node)));
  const fitting = Math.min(1, (width - 2 * MARGIN.x) / whole.width, (height - 2 * MARGIN.y) / whole.height);
  const zoom = Math.max(READABLE_ZOOM, fitting);
  const x = Math.max(MARGIN.x, (width - whole.width * zoom) / 2) - whole.x * zoom;
  const y = Math.max(MARGIN.y, (height - whole.height * zoom) / 2) - whole.y * zoom;
  const steps = nodes.filter(({ type }) => type !== "note");
  const leftmost = steps.toSorted((a, b) => rectOf(a).x - rectOf(b).x)[0];
  const start = steps.find(({ type }) => type === "chat_input") ?? leftmost;
  if (!start) return { x, y, zoom };
  // A note above the steps is read first, but one beside them gives way. Above all, the start is in sight.
  const onSteps = showing(boundsOf(steps.map((node) => rectOf(node))), { x, y, zoom }, width, height);
  return showing(rectOf(start), onSteps.x === x ? { x, y, zoom } : onSteps, width, height);
}

function showing(rect: Rect, { x, y, zoom }: Viewport, width: number, height: number): Viewport {
  return {
    x: x + shiftInto(width, MARGIN.x, rect.x * zoom + x, rect.width * zoom),
    y: y + shiftInto(height, MARGIN.y, rect.y * zoom + y, rect.height * zoom),
    zoom,
  };
}

export function useView(): View {
  const { setViewport, fitView } = useReactFlow();
  const { viewportStore } = useReactFlowStoreApi();
  return useMemo(() => {
    const now = () => {
      const { width, height, transform } = viewportStore.getState();
      return { width, height, x: transform[0], y: transform[1], zoom: transform[2] };
    };
    return {
      area() {
        const { x, y, width, height, zoom } = now();
        return { x: -x / zoom, y: -y / zoom, width: width / zoom, height: height / zoom };
      },
      fit: () => void fitView({ maxZoom: 1 }),
      start: () => void setViewport(opening(now().width, now().height)),
      reveal(ids) {
        const rects = rectsOf(ids);
        const { width, height, ...viewport } = now();
        if (rects.length) void setViewport(showing(boundsOf(rects), viewport, width, height));
      },
    };
  }, [setViewport, fitView, viewportStore]);
}

/** Whether the flow would fit across the view, so that all of a run could be watched. */
const fitsAcross = (width: number) => boundsOf(rectsOf(currentScene().nodes.keys())).width * READABLE_ZOOM <= width;

/** Start at a readable size, and then keep in sight what the user or a panel points at. */
export function useFollowing(): void {
  const view = useView();
  const size = useViewportStore(useShallow(({ width, height }) => (width && height ? { width, height } : null)));
  const scene = useEditor(sceneOf);
  const isDrawn = useDrawing(({ measured }) => [...scene.nodes.keys()].every((id) => measured.has(id)));
  const hasStarted = useRef(false);
  useEffect(() => {
    if (hasStarted.current || !size || !isDrawn) return;
    hasStarted.current = true;
    view.start();
  }, [view, size, isDrawn]);

  // On a phone a panel takes half of the height, and what was in the middle must not end up behind it.
  const { getViewport, setViewport } = useReactFlow();
  const height = size?.height;
  const before = useRef(height);
  useEffect(() => {
    const change = height && before.current ? height - before.current : 0;
    before.current = height;
    if (Math.abs(change) > MARGIN.y * 2) void setViewport({ ...getViewport(), y: getViewport().y + change / 2 });
  }, [getViewport, setViewport, height]);

  const isTalking = useEditor(isConversing);
  useEffect(() => {
    if (isTalking && size && currentScene().nodes.size && fitsAcross(size.width)) view.start();
  }, [view, size, isTalking]);

  const selected = useEditor(({ selection }) => (selection.length === 1 ? selection[0] : undefined));
  useEffect(() => {
    if (size && selected && !useCanvas.getState().isGesturing) view.reveal([selected]);
  }, [view, size, selected]);

  const stopped = useEditor(
    ({ activity }) =>
      Object.entries(activity).findLast(([, { status }]) => status === "waiting" || status === "failed")?.[0],
  );
  useEffect(() => {
    if (size && stopped && !useCanvas.getState().isGesturing) view.reveal([stopped]);
  }, [view, size, stopped]);

  const { differences } = scene;
  useEffect(() => {
    if (size && isDrawn && differences.size) view.reveal(differences.keys());
  }, [view, size, isDrawn, differences]);
}
