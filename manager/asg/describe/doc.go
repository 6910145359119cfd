// Package describe works out what an Auto Scaling group launches, and how it buys it.
//
// A description is a function of the group and of cached answers from AWS: launch templates, images, instance
// types and EKS node groups. Describing a group asks the caches for what it needs. Whatever they lack is loaded for
// all groups at once, and the groups are described again, until nothing is lacking. Answers that have only grown
// old are read again within a call budget, so that the cost at rest does not grow with the number of groups.
package describe
