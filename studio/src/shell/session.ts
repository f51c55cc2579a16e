/** Who is signed in. */

import { useQuery } from "@tanstack/react-query";
import { hasStatus, http, ME, type Schemas, setCsrfToken } from "../api/client";
import { mayLeave, startAfresh } from "./leaving";

type Me = Schemas["Me"];

/** Whose things the page holds. Another can sign in once their login has ended, or in another tab. */
let holder: string | undefined;

async function whoAmI(): Promise<Me | null> {
  try {
    const { data } = await http.GET("/auth/me");
    if (!data) return null;
    const who = JSON.stringify([data.tenant, data.user]);
    holder ??= who;
    if (who !== holder) {
      startAfresh();
      return null;
    }
    setCsrfToken(data.csrf_token ?? "");
    return data;
  } catch (error) {
    if (hasStatus(error, 401)) return null;
    throw error;
  }
}

export function useSession() {
  return useQuery({ queryKey: ME, queryFn: whoAmI, staleTime: 60_000, refetchOnWindowFocus: "always" });
}

/** The signed-in user, for anything inside the shell. `can` only decides what to show; the server decides the rest. */
export function useMe(): Me & { can: (permission: string) => boolean } {
  const me = useSession().data ?? { user: "", tenant: "", roles: [], permissions: [], csrf_token: null };
  return { ...me, can: (permission) => me.permissions.includes(permission) };
}

export async function signOut(): Promise<void> {
  if (!(await mayLeave())) return;
  await http.POST("/auth/logout");
  location.hash = "";
  startAfresh();
}
