export function RequestCard(_: { requestId: string; onAnswered?: (runId: string | null) => void }) {
  return null;
}
