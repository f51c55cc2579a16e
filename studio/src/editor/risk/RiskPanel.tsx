export default function RiskPanel() {
  return null;
}
