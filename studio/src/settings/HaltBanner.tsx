export function HaltBanner() {
  return null;
}
