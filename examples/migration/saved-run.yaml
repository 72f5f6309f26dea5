id: migration
name: Accounts before and after a migration
key: [account, line]
left: {label: Old}
right: {label: New}
compare: all
ignore: [loaded_at]
