import { css } from '@emotion/css';
import type { GrafanaTheme2 } from '@grafana/data';
import { Badge, IconButton, LinkButton, Text, useStyles2, useTheme2 } from '@grafana/ui';
import type { ReactNode } from 'react';
import { PLUGIN_URL } from '../grafana/plugin';
import type { Listed } from './Home';

export function Frame({ dashboards, children }: { dashboards: Listed[]; children: ReactNode }) {
  const styles = useStyles2(getStyles);
  const other = useTheme2().isDark ? 'light' : 'dark';
  const switchTheme = () => {
    localStorage.setItem('theme', other);
    location.reload();
  };
  const links = [
    ...dashboards.map(({ uid, title }) => ({ title, href: `/d/${uid}` })),
    { title: 'New panel', href: '/explore' },
    { title: 'Data sources', href: '/' },
  ];
  return (
    <div className={styles.page}>
      <header className={styles.header}>
        <img src={`${PLUGIN_URL}/img/logo.svg`} alt="" width={24} height={24} />
        <Text weight="medium">Rollhouse</Text>
        <Badge
          color="purple"
          text="Preview, not Grafana"
          tooltip="The real plugin, on Grafana's npm packages, with simplified panels."
        />
        <nav className={styles.links}>
          {links.map(({ title, href }) => (
            <LinkButton key={href} href={href} variant="secondary" fill="text">
              {title}
            </LinkButton>
          ))}
        </nav>
        <IconButton name="adjust-circle" tooltip={`Switch to the ${other} theme`} onClick={switchTheme} />
      </header>
      <main className={styles.main}>{children}</main>
    </div>
  );
}

const getStyles = (theme: GrafanaTheme2) => ({
  page: css({ display: 'flex', flexDirection: 'column', minHeight: '100vh' }),
  header: css({
    display: 'flex',
    alignItems: 'center',
    gap: theme.spacing(1),
    padding: theme.spacing(0.5, 2),
    background: theme.colors.background.primary,
    borderBottom: `1px solid ${theme.colors.border.weak}`,
  }),
  links: css({ marginLeft: 'auto' }),
  main: css({ display: 'flex', flexDirection: 'column', flexGrow: 1, padding: theme.spacing(2) }),
});
