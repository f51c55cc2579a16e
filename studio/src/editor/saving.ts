/**
 * Saves the open flow a moment after its last edit.
 *
 * Each flow has a `Draft` that outlives the editor. So a save goes on after the user has left, touches the store only
 * while its own flow is open, and edits that could not be saved are there again when the flow is next opened.
 */

import { useEffect } from "react";
import { hasStatus, http, mayPass, messageOf, refresh, type Schemas } from "../api/client";
import { protect } from "../shell/leaving";
import { toast } from "../ui";
import { asFlow, type Flow, isSameFlow } from "./flow";
import { type Editor, open, type Saving, useEditor } from "./store";
import { cleanerOf, nodeName, placeName } from "./toolbar/credentials";

type Summary = Schemas["FlowSummary"];

// Each save is a version, and the server keeps 200.
const QUIET_MS = 2000;
const LONGEST_RETRY_MS = 30_000;

/** Somebody has saved another version since the one that was edited. */
class Conflict extends Error {}

class Draft {
  saving: Saving = "saved";
  saveError = "";
  private saved: Flow;
  private line: Promise<unknown> = Promise.resolve();
  private timer = 0;
  private failures = 0;
  /** What was sent since the last save, with no answer. Any of it may have been stored. */
  private unanswered = new Set<Flow>();

  constructor(
    public stored: Summary,
    public flow: Flow,
  ) {
    this.saved = flow;
  }

  edit(flow: Flow): void {
    this.flow = flow;
    if (this.saving === "conflict") return;
    if (this.saving === "saved") this.set({ saving: "waiting" });
    this.saveIn(QUIET_MS);
  }

  /** It settles once every edit made so far is stored, after any save that is under way. */
  save(note = ""): Promise<void> {
    const turn = this.line.then(() => this.put(note));
    this.line = turn.catch(() => {});
    return turn;
  }

  /** A failure shows in the draft's state. */
  flush(): void {
    this.save().catch(() => {});
  }

  set(state: Partial<Pick<Editor, "stored" | "flow" | "saving" | "saveError">>): void {
    Object.assign(this, state);
    const { stored, flow, saving, saveError } = this;
    if (this === current) useEditor.setState({ stored, flow, saving, saveError });
  }

  private saveIn(ms: number): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.flush(), ms);
  }

  private async put(note: string): Promise<void> {
    clearTimeout(this.timer);
    const { flow, stored } = this;
    if (drafts.get(stored.flow_id) !== this) return;
    if (this.saving === "conflict") throw new Conflict(this.saveError);
    // A save that seemed to fail may have been stored, so undoing its edit needs a save too.
    if (flow === this.saved && this.saving !== "failed") return this.set({ saving: "saved" });
    this.set({ saving: "saving" });
    try {
      this.accept(flow, await this.send(flow, stored.version, note));
    } catch (error) {
      this.fail(error);
      throw error;
    }
  }

  private async send(flow: Flow, base_version: number, note: string): Promise<Schemas["SavedFlow"]> {
    try {
      const body = { flow, base_version, note };
      return (await http.PUT("/flows/{flow_id}", { params: paramsOf(this.stored), body })).data as Schemas["SavedFlow"];
    } catch (error) {
      if (mayPass(error)) this.unanswered.add(flow);
      if (!hasStatus(error, 409)) throw error;
      const latest = await latestOf(this.stored);
      // A name that is taken is a 409 too, and another edit mends that.
      if (!latest || latest.version === base_version) throw error;
      const isOwn = [...this.unanswered].some((sent) => isSameFlow(sent, asFlow(latest.flow)));
      if (isOwn) return this.send(flow, latest.version, note);
      throw new Conflict(messageOf(error));
    }
  }

  private accept(sent: Flow, { flow: kept, removed, ungranted, ...stored }: Schemas["SavedFlow"]): void {
    const clean = cleanerOf(sent, asFlow(kept), removed);
    const flow = clean(this.flow);
    this.saved = this.flow === sent ? flow : clean(sent);
    this.failures = 0;
    this.unanswered.clear();
    this.set({ stored, flow, saving: flow === this.saved ? "saved" : "waiting", saveError: "" });
    if (removed.length) {
      if (this === current)
        useEditor.setState(({ past, future }) => ({ past: past.map(clean), future: future.map(clean) }));
      const places = removed.map((place) => placeName(flow, place)).join(", ");
      toast(`A credential was taken out of ${places}. Store it as a secret in Settings, and use its name.`, true);
    }
    tellOfUngranted(flow, ungranted);
    void refreshAfterSave();
  }

  private fail(error: unknown): void {
    if (drafts.get(this.stored.flow_id) !== this) return;
    this.set({ saving: error instanceof Conflict ? "conflict" : "failed", saveError: messageOf(error) });
    if (mayPass(error)) {
      this.saveIn(Math.min(1000 * 2 ** this.failures++, LONGEST_RETRY_MS));
    } else if (this !== current || !editors) {
      toast(`Your changes to “${this.flow.name}” are not saved. Open it again to keep them.`, true);
    }
  }
}

const drafts = new Map<string, Draft>();
let current: Draft | undefined;
let editors = 0;

const paramsOf = ({ flow_id }: Summary) => ({ path: { flow_id } });

async function latestOf(stored: Summary) {
  return (await http.GET("/flows/{flow_id}", { params: paramsOf(stored) })).data;
}

export function refreshAfterSave(): Promise<void> {
  return refresh("/flows", "/flows/{flow_id}/versions", "/flows/{flow_id}/grants", "/flows/{flow_id}/schedules");
}

/** Follows the store: a new `stored` is a flow that was opened, and a new `flow` is an edit. */
function follow(): void {
  const { stored, flow } = useEditor.getState();
  if (stored === current?.stored) {
    if (flow !== current?.flow) current?.edit(flow);
    return;
  }
  const earlier = stored && drafts.get(stored.flow_id);
  const isAhead = earlier && (earlier.saving !== "saved" || earlier.stored.version > stored.version);
  current = isAhead ? earlier : stored && new Draft(stored, flow);
  if (current) drafts.set(stored.flow_id, current);
  if (isAhead) earlier.set({});
}

follow();
useEditor.subscribe(follow);

const unsaved = () => [...drafts.values()].filter(({ saving }) => saving !== "saved");

protect({
  isUnsaved: () => unsaved().length > 0,
  save: () => Promise.allSettled(unsaved().map((draft) => draft.save())),
});

/** For the editor's page: it saves at once on Ctrl+S, and when the user looks elsewhere or leaves the flow. */
export function useAutosave(): void {
  const id = useEditor((state) => state.stored?.flow_id);
  useEffect(() => {
    const flush = () => drafts.get(id)?.flush();
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      flush();
    };
    const listening = new AbortController();
    document.addEventListener("visibilitychange", flush, listening);
    addEventListener("online", flush, listening);
    addEventListener("keydown", onKey, listening);
    editors++;
    return () => {
      editors--;
      listening.abort();
      flush();
    };
  }, [id]);
}

/** Save now what is not saved yet. It rejects if that fails. */
export async function saveNow(): Promise<void> {
  await current?.save();
}

/** Open the latest stored version again. Edits that are not saved stay, and so come to a conflict with it. */
export const reload = () => openLatest({ keepsEdits: true });

/** End a conflict by giving up the edits that are not saved. */
export const takeTheirs = () => openLatest({ keepsEdits: false });

async function openLatest({ keepsEdits }: { keepsEdits: boolean }): Promise<void> {
  const draft = current;
  const latest = draft && (await latestOf(draft.stored));
  if (!latest || draft !== current) return;
  if (!keepsEdits) discard(latest.flow_id);
  open(latest);
}

/** Give up the edits of a flow that are not saved, so that it can be opened as it is stored. */
export function discard(flowId: string): void {
  drafts.delete(flowId);
}

/** End a conflict by saving the open flow on top of the version that another has saved. */
export async function saveOver(version: number): Promise<void> {
  current?.set({ stored: { ...current.stored, version }, saving: "failed", saveError: "" });
  await current?.save(`Saved over version ${version}`);
}

/** Give the open flow an endpoint name, or with null none. That makes no version. */
export async function nameEndpoint(endpoint_name: string | null): Promise<void> {
  const draft = current;
  if (!draft) return;
  await http.PATCH("/flows/{flow_id}", { params: paramsOf(draft.stored), body: { endpoint_name } });
  draft.set({ stored: { ...draft.stored, endpoint_name } });
}

export function tellOfUngranted(flow: Flow, nodes: string[]): void {
  const names = nodes.map((id) => nodeName(flow, id)).join(", ");
  if (names) toast(`The change ended the standing grant of ${names}. Grant it again under Risk, or it will ask.`, true);
}
