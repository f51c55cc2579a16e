export function Providers(_: { compact?: boolean }) {
  return null;
}
