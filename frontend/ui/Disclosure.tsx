import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Icon, useStyles2 } from '@grafana/ui';
import { type ReactNode, useState } from 'react';

interface Props {
  summary: ReactNode;
  initiallyOpen?: boolean;
  children: ReactNode;
}

/** A line that opens. Its content is mounted, and so loads, only once it does. */
export function Disclosure({ summary, initiallyOpen = false, children }: Props) {
  const [open, setOpen] = useState(initiallyOpen);
  const styles = useStyles2(getStyles);
  return (
    <div>
      <button type="button" className={styles.summary} aria-expanded={open} onClick={() => setOpen(!open)}>
        <Icon name={open ? 'angle-down' : 'angle-right'} />
        {summary}
      </button>
      {open && <div className={styles.content}>{children}</div>}
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  summary: css({
    display: 'flex',
    alignItems: 'center',
    gap: theme.spacing(1),
    width: '100%',
    padding: theme.spacing(0.5, 0),
    border: 0,
    borderRadius: theme.shape.radius.default,
    background: 'none',
    color: 'inherit',
    textAlign: 'left',
    '&:hover': { background: theme.colors.action.hover },
    svg: { flexShrink: 0 },
  }),
  content: css({ padding: theme.spacing(0.5, 0, 0.5, 3) }),
});
