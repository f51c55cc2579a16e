export async function importFile(_file: File): Promise<void> {}
