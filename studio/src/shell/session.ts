/** Who is signed in. */

import { useQuery } from "@tanstack/react-query";
import { ApiError, http, ME, type Schemas, setCsrfToken } from "../api/client";

export type Me = Schemas["Me"];

async function whoAmI(): Promise<Me | null> {
  try {
    const { data } = await http.GET("/auth/me");
    setCsrfToken(data?.csrf_token ?? "");
    return data ?? null;
  } catch (error) {
    if (error instanceof ApiError && error.status === 401) return null;
    throw error;
  }
}

export function useSession() {
  return useQuery({ queryKey: ME, queryFn: whoAmI, staleTime: 60_000 });
}

/** The signed-in user, for anything inside the shell. `can` only decides what to show; the server decides the rest. */
export function useMe(): Me & { can: (permission: string) => boolean } {
  const me = useSession().data ?? { user: "", tenant: "", roles: [], permissions: [], csrf_token: null };
  return { ...me, can: (permission) => me.permissions.includes(permission) };
}

/** Reloading leaves nothing of the user's in the page's memory. */
export async function signOut(): Promise<void> {
  await http.POST("/auth/logout");
  sessionStorage.clear();
  location.hash = "";
  location.reload();
}
