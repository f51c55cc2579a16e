/** The studio's own addresses. */

export const flowPath = (id: string) => `/flows/${encodeURIComponent(id)}`;
export const threadPath = (id: string) => `/runs/${encodeURIComponent(id)}`;
