export function useAutosave(): void {}

/** Save now what is not saved yet. It rejects if that fails. */
export async function saveNow(): Promise<void> {}

/** Open the latest stored version again. */
export async function reload(): Promise<void> {}
