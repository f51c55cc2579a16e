/** Leaving the page, without losing work and without leaving any behind for the next user. */

type Work = { isUnsaved: () => boolean; save: () => Promise<unknown> };

let work: Work | undefined;

/** The editor is loaded only when it is needed, so it tells of its work here. */
export function protect(given: Work): void {
  work = given;
}

addEventListener("beforeunload", (event) => {
  if (!work?.isUnsaved()) return;
  void work.save();
  event.preventDefault();
});

/** Saves what is not saved. Gives whether that worked, or else whether the user gives it up. */
export async function mayLeave(): Promise<boolean> {
  await work?.save();
  return !work?.isUnsaved() || confirm("Some changes to a flow could not be saved. Give them up?");
}

/** Only a reload empties every cache, store and draft. Nothing may hold it up, or be saved as another user. */
export function startAfresh(): void {
  work = undefined;
  sessionStorage.clear();
  location.reload();
}
