/** What only the canvas knows: gestures under way, and how things were drawn. None of it is saved. */

import type { Dimensions, XYPosition } from "@xyflow/react";
import { create } from "zustand";
import type { Component } from "../flow";
import { useEditor } from "../store";
import type { Wire } from "./wiring";

export type CanvasState = {
  /** A connection that has one end so far. */
  wire: Wire | null;
  /** The selected edge's id. */
  edge: string | null;
  /** Nodes that were switched to be tools. The file says so only once they are connected. */
  tools: ReadonlySet<string>;
  /** Each node's component, once its ports are known. */
  components: ReadonlyMap<string, Component>;
  /** Until the user chooses, the palette is open but on a phone or beside a conversation. */
  isPaletteOpen: boolean | null;
  /** Whether the palette's search should take the focus. */
  isSearchSought: boolean;
  isHelpOpen: boolean;
  /** Whether nodes are being dragged, or a box drawn around some. */
  isGesturing: boolean;
};

export const useCanvas = create<CanvasState>(() => ({
  wire: null,
  edge: null,
  tools: new Set(),
  components: new Map(),
  isPaletteOpen: null,
  isSearchSought: false,
  isHelpOpen: false,
  isGesturing: false,
}));

export type Drawing = {
  measured: ReadonlyMap<string, Dimensions>;
  /** Where nodes are, and how large, until they are let go. */
  dragged: ReadonlyMap<string, XYPosition>;
  stretched: ReadonlyMap<string, Dimensions>;
  /** Where nodes that have no position are shown. Opening a flow does not edit it. */
  placed: ReadonlyMap<string, XYPosition>;
};

/** It changes with each frame of a drag, so it is apart from all that cards and edges listen to. */
export const useDrawing = create<Drawing>(() => ({
  measured: new Map(),
  dragged: new Map(),
  stretched: new Map(),
  placed: new Map(),
}));

export function resetCanvas(): void {
  useCanvas.setState(useCanvas.getInitialState());
  useDrawing.setState(useDrawing.getInitialState());
}

export function select(selection: string[]): void {
  useEditor.setState({ selection });
  useCanvas.setState({ edge: null });
}

export function searchPalette(): void {
  useCanvas.setState({ isPaletteOpen: true, isSearchSought: true });
}

/** `compute`, run once for each object that it is given. Hundreds of selectors can then share an index. */
export function oncePer<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as V;
  };
}
