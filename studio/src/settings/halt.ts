import { api } from "../api/client";

/** Whether an admin has stopped everything in the tenant. */
export function useHalt() {
  return api.useQuery("get", "/halt", {}, { refetchInterval: 5000 }).data;
}
