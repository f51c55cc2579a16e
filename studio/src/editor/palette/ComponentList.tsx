import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { Toolbar } from "react-aria-components";
import { Button, EffectBadge } from "../../ui";
import { addNode } from "../canvas/commands";
import { COMPONENT } from "../canvas/dropping";
import { iconOf } from "../canvas/icons";
import { useCanvas } from "../canvas/state";
import { useView } from "../canvas/view";
import { bestPort, dropWire } from "../canvas/wiring";
import { useCatalog } from "../catalog";
import type { Component } from "../flow";
import { sectionsOf } from "./search";

/** The search and what it finds. While a connection waits for its other end, that is only what fits. */
export function ComponentList({ onAdded }: { onAdded?: () => void }) {
  const [search, setSearch] = useState("");
  const from = useCanvas(({ wire }) => wire?.from);
  const view = useView();
  const box = useSearchBox();
  const list = useRef<HTMLDivElement>(null);
  const offered = [...useCatalog().values()].filter(
    (component) => component.type !== "placeholder" && (!from || bestPort(component, from)),
  );
  const sections = sectionsOf(offered, search);
  const add = (component: Component) => {
    addNode(component, view.area());
    setSearch("");
    onAdded?.();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const first = sections[0]?.components[0];
    if (event.key === "Enter" && first && search) add(first);
    else if (event.key === "ArrowDown") list.current?.querySelector("button")?.focus();
    else if (event.key === "Escape" && search) setSearch("");
    else if (event.key === "Escape" && from) dropWire();
    else return;
    event.preventDefault();
    event.stopPropagation();
  };
  return (
    <>
      <input
        ref={box}
        type="search"
        className="input palette-search"
        aria-label="Search components"
        placeholder="Search"
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={onKeyDown}
      />
      {from && (
        <div className="palette-filter row">
          <span className="grow">{`${from.side === "outputs" ? "Takes" : "Gives"} ${from.kind}`}</span>
          <Button small variant="quiet" onPress={dropWire}>
            Show all
          </Button>
        </div>
      )}
      {!sections.length && <p className="palette-nothing muted">No component matches. Try another word.</p>}
      <Toolbar ref={list} orientation="vertical" aria-label="Components to add" className="palette-list">
        {sections.map(({ title, components }) => (
          <div key={title}>
            <h3>{title}</h3>
            {components.map((component) => (
              <Item key={component.type} component={component} onAdd={add} />
            ))}
          </div>
        ))}
      </Toolbar>
    </>
  );
}

/** A ref for the search box, which gets the focus whenever that is asked for. */
function useSearchBox() {
  const box = useRef<HTMLInputElement>(null);
  const isSought = useCanvas((canvas) => canvas.isSearchSought);
  useEffect(() => {
    if (!isSought) return;
    // A menu that has just closed hands the focus back first.
    const frame = requestAnimationFrame(() => {
      box.current?.focus();
      useCanvas.setState({ isSearchSought: false });
    });
    return () => cancelAnimationFrame(frame);
  }, [isSought]);
  return box;
}

function Item({ component, onAdd }: { component: Component; onAdd: (component: Component) => void }) {
  const { type, title, summary, effects } = component;
  const Icon = iconOf(component);
  return (
    <button
      type="button"
      className="palette-item"
      title={summary}
      draggable
      onDragStart={(event) => event.dataTransfer.setData(COMPONENT, type)}
      onClick={() => onAdd(component)}
    >
      <span className="canvas-icon">
        <Icon aria-hidden size={16} />
      </span>
      <span className="grow">
        <span className="row">
          <span className="palette-title grow clip">{title}</span>
          {effects.map((effect) => (
            <EffectBadge key={effect} effect={effect} />
          ))}
        </span>
        <span className="palette-summary">{summary}</span>
      </span>
    </button>
  );
}
