/** Light or dark: as the system has it, until the user chooses. */

import { create } from "zustand";

type Theme = "light" | "dark";

const KEY = "lockgate.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function chosen(): Theme {
  const kept = localStorage.getItem(KEY);
  const theme = kept === "light" || kept === "dark" ? kept : system.matches ? "dark" : "light";
  document.documentElement.dataset.theme = theme;
  return theme;
}

export const useTheme = create<Theme>(chosen);

export function toggleTheme(): void {
  localStorage.setItem(KEY, useTheme.getState() === "dark" ? "light" : "dark");
  useTheme.setState(chosen(), true);
}

system.addEventListener("change", () => useTheme.setState(chosen(), true));
