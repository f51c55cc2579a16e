import { Brain, ChartColumn, History, Inbox, LogOut, Moon, ScrollText, Settings, Sun, Workflow } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-aria-components";
import { useLocation } from "wouter";
import { api } from "../api/client";
import { HaltBanner } from "../settings/HaltBanner";
import { attempt, IconButton } from "../ui";
import mark from "./mark.svg";
import { signOut, useMe } from "./session";
import { toggleTheme, useTheme } from "./theme";
import "./shell.css";

const PLACES = [
  { href: "/", label: "Flows", Icon: Workflow, needs: "read" },
  { href: "/approvals", label: "Approvals", Icon: Inbox, needs: "read" },
  { href: "/runs", label: "Runs", Icon: History, needs: "read" },
  { href: "/memory", label: "Memory", Icon: Brain, needs: "read" },
  { href: "/usage", label: "Usage", Icon: ChartColumn, needs: "read" },
  { href: "/audit", label: "Audit", Icon: ScrollText, needs: "audit" },
  { href: "/settings", label: "Settings", Icon: Settings, needs: "account" },
];

/** The navigation around every page: a rail at the side, or on a phone a bar at the bottom. */
export function Frame({ children }: { children: ReactNode }) {
  const me = useMe();
  const isDark = useTheme() === "dark";
  const section = `/${useLocation()[0].split("/")[1]}`.replace("/flows", "/");
  const waiting = api.useQuery("get", "/approvals", {}, { refetchInterval: 5000, enabled: me.can("read") }).data
    ?.length;
  return (
    <div className="frame">
      <nav className="rail" aria-label="Main">
        <img className="rail-mark" src={mark} alt="Lockgate" />
        {PLACES.filter(({ needs }) => me.can(needs)).map(({ href, label, Icon }) => (
          <Link key={href} href={href} className="rail-link" aria-current={href === section ? "page" : undefined}>
            <Icon aria-hidden size={20} />
            {label}
            {href === "/approvals" && !!waiting && <span className="rail-count">{waiting}</span>}
          </Link>
        ))}
        <div className="rail-end">
          <IconButton label={isDark ? "Light theme" : "Dark theme"} icon={isDark ? Sun : Moon} onPress={toggleTheme} />
          <IconButton label={`Sign out ${me.user}`} icon={LogOut} onPress={() => attempt(signOut)} />
        </div>
      </nav>
      <main className="frame-main">
        <HaltBanner />
        {children}
      </main>
    </div>
  );
}
