export function useChecking(): void {}
