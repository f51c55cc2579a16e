/** Keeps the open flow's problems and risks current. */

import { useEffect } from "react";
import { create } from "zustand";
import { http, messageOf, refresh } from "../../api/client";
import { useProviders, useSecrets } from "../fields/sources";
import type { Flow } from "../flow";
import { useEditor } from "../store";
import { GRANTS, useGrants } from "./grants";

const PAUSE_MS = 400;

/** `isBehind` while the store's `check` is of an earlier flow. `error` is why the last check failed. */
export const useCheckState = create(() => ({ isBehind: false, error: "" }));

let timer: number | undefined;
let wanted = 0;
let line: Promise<void> = Promise.resolve();

/** Forget the checks that are waiting or under way. */
function abandon(): number {
  clearTimeout(timer);
  return ++wanted;
}

/** Check the flow after `delay` milliseconds, and after any check that the server is still at. */
export function recheck(delay = 0): void {
  const turn = abandon();
  useCheckState.setState({ isBehind: true });
  timer = setTimeout(() => {
    line = line.then(() => check(turn));
  }, delay);
}

async function check(turn: number): Promise<void> {
  if (turn !== wanted) return;
  const { flow, stored, canEdit } = useEditor.getState();
  const { flow_id } = stored;
  try {
    const { data } = canEdit
      ? await http.POST("/flows/check", { body: { flow, flow_id } })
      : await http.GET("/flows/{flow_id}/check", { params: { path: { flow_id } } });
    if (turn !== wanted) return;
    useEditor.setState({ check: data });
    useCheckState.setState({ isBehind: false, error: "" });
  } catch (error) {
    if (turn === wanted) useCheckState.setState({ isBehind: false, error: messageOf(error) });
  }
}

/** Another version has been opened, and restoring one can end grants. */
function reopen(): void {
  recheck();
  void refresh(GRANTS);
}

/** Whether two flows differ at most in where things are drawn. Edits keep the objects that they do not touch. */
function isOnlyMoved(one: Flow, other: Flow): boolean {
  return (
    (["name", "description", "limits", "edges"] as const).every((key) => one[key] === other[key]) &&
    one.nodes.length === other.nodes.length &&
    one.nodes.every((node, index) =>
      (["id", "type", "title", "values"] as const).every((key) => node[key] === other.nodes[index]?.[key]),
    )
  );
}

/** For the page that has a flow open. */
export function useChecking(): void {
  useEffect(() => {
    const stop = useEditor.subscribe((now, before) => {
      if (!now.flow) abandon();
      else if (!now.check && (before.check || now.stored?.flow_id !== before.stored?.flow_id)) reopen();
      else if (now.flow !== before.flow && !isOnlyMoved(now.flow, before.flow)) recheck(PAUSE_MS);
    });
    return () => {
      stop();
      abandon();
      useCheckState.setState({ isBehind: false, error: "" });
    };
  }, []);

  // The server's answer depends on these too.
  // A query keeps its object while the answer is the same, and a secret's row has the time of its last change.
  const [secrets, providers, grants] = [useSecrets().data, useProviders().data, useGrants().data];
  useEffect(() => recheck(), [secrets, providers, grants]);
}
