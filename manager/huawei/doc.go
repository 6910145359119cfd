// Package huawei is the backend for Huawei Cloud's Auto Scaling groups, in clusters that are built on plain servers.
//
// Every scaling action locks its group, for far longer than a call may take. So a write is first put in the group's
// ledger and then sent if the group is free. What is left is sent by Tidy, and listings show it as done meanwhile.
//
// The desired count is absolute, and removals lower it too. To keep track of it while reads lag, nothing is sent
// after a write until a read has shown that write, except a raise on top of a raise.
package huawei
