export function RunNode(_: { id: string }) {
  return null;
}
